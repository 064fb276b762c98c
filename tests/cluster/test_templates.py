"""The files that start clusters, as far as they can be checked without one."""

import re
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]


def test_ray_accepts_the_launcher_file():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(yaml.safe_load((ROOT / "cluster/launcher.yaml").read_text()))
    validate_config(config)
    assert (config["auth_mode"], config["max_workers"]) == ("token", 2)
    assert "ssh_private_key" in config["auth"]


def test_slurm_is_asked_for_all_of_each_nodes_memory():
    options = (ROOT / "cluster/slurm.sbatch").read_text().partition("\nset ")[0]
    assert "\n#SBATCH --mem=0\n" in options


def test_the_ray_job_has_a_token_the_pinned_ray_and_keys_on_the_head_alone():
    spec = yaml.safe_load((ROOT / "cluster/rayjob.yaml").read_text())["spec"]["rayClusterSpec"]
    assert spec["authOptions"] == {"mode": "token"}
    assert f"ray=={spec['rayVersion']}\n" in (ROOT / "constraints.txt").read_text()
    assert "rolecast-keys" in str(spec["headGroupSpec"])
    assert "rolecast-keys" not in str(spec["workerGroupSpecs"])
    for group in [spec["headGroupSpec"], *spec["workerGroupSpecs"]]:
        (container,) = group["template"]["spec"]["containers"]
        assert {"name": "RAY_USAGE_STATS_ENABLED", "value": "0"} in container["env"]


def test_the_image_copies_only_what_exists():
    copied = re.findall(r"^COPY (.+) \S+$", (ROOT / "cluster/Dockerfile").read_text(), re.MULTILINE)
    assert len(copied) == 6
    assert all(any(ROOT.glob(source)) for line in copied for source in line.split())
