# A Ray cluster on machines that you reach by SSH. Fill in the addresses, the user and the key, and
# then, from the repository's root:
#   pip wheel --no-deps --wheel-dir dist .
#   ray up cluster/launcher.yaml --disable-usage-stats    # it hands your Ray token to the nodes
#   ray dashboard cluster/launcher.yaml                   # forwards port 8265
#   rolecast submit job.yaml --address http://127.0.0.1:8265
# Each machine needs Python 3.11 with venv. It reads ~/rolecast.env, if there is one, for lines
# such as `export OPENAI_API_KEY=...` (the head) and `export AWS_ACCESS_KEY_ID=...` (every node).
cluster_name: rolecast
auth_mode: token

provider:
  type: local
  head_ip: HEAD_ADDRESS
  worker_ips: [WORKER_ADDRESS_1, WORKER_ADDRESS_2]

auth:
  ssh_user: USER
  # Ray copies this key to the head, which logs in to the workers with it. So make one for this
  # cluster alone, with no passphrase.
  ssh_private_key: ~/.ssh/KEY_FILE

file_mounts:
  ~/rolecast-wheel: dist
  ~/rolecast-constraints.txt: constraints.txt

setup_commands:
  - python3.11 -m venv ~/rolecast-venv
  - >-
    ~/rolecast-venv/bin/pip install --quiet --constraint ~/rolecast-constraints.txt
    "$(ls -t ~/rolecast-wheel/rolecast-*.whl | head -n 1)[local]"
  # The launcher's own commands, such as `ray down`, look for ray in a login shell.
  - >-
    grep -qs rolecast-venv ~/.bashrc || echo '. ~/rolecast-venv/bin/activate' >> ~/.bashrc

head_start_ray_commands:
  - ~/rolecast-venv/bin/ray stop
  - >-
    . ~/rolecast-venv/bin/activate; if [ -f ~/rolecast.env ]; then . ~/rolecast.env; fi;
    RAY_worker_niceness=0 ray start --head --port=6379 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ~/rolecast-venv/bin/ray stop
  - >-
    . ~/rolecast-venv/bin/activate; if [ -f ~/rolecast.env ]; then . ~/rolecast.env; fi;
    RAY_worker_niceness=0 ray start --address="$RAY_HEAD_IP:6379" --disable-usage-stats
