#!/usr/bin/env bash
# A stage on a Ray cluster that lasts as long as its Slurm allocation. With rolecast's environment
# activated and the keys exported, on a file system that all nodes share:
#   sbatch cluster/slurm.sbatch run job.yaml
# Five minutes before the time limit the run stops as for Ctrl-C. Submit it again to go on.
#SBATCH --job-name=rolecast
#SBATCH --nodes=2
# --exclusive gives a node's CPUs, but only --mem=0 gives all of its memory.
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --gpus-per-node=1
#SBATCH --time=08:00:00
#SBATCH --signal=B:USR1@300
set -euo pipefail

export RAY_USAGE_STATS_ENABLED=0
# Ray would otherwise lower its workers' priority.
export RAY_worker_niceness=0
RAY_AUTH_TOKEN=$(python3 -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN

# This script runs on the allocation's first node, which becomes the head.
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
head=$(getent ahostsv4 "${nodes[0]}" | awk 'NR == 1 {print $1}')
port=$((20000 + SLURM_JOB_ID % 10000))

steps=()
trap 'kill "${steps[@]}" 2>/dev/null || true; wait' EXIT
start_node() {
    srun --nodes=1 --ntasks=1 --nodelist="$1" --cpus-per-task="$SLURM_CPUS_ON_NODE" \
        ray start --block --disable-usage-stats "${@:2}" >&2 &
    steps+=($!)
}

await_nodes() {
    local count='import ray, sys; ray.init(sys.argv[1]); sys.exit(len(ray.nodes()) < int(sys.argv[2]))'
    local deadline=$((SECONDS + 600))
    until timeout 60 python3 -c "$count" "$head:$port" "$1" 2>/dev/null; do
        if ((SECONDS > deadline)); then
            echo "Ray has not started on $1 node(s) in ten minutes; see the lines above." >&2
            exit 1
        fi
        sleep 3
    done
}

start_node "${nodes[0]}" --head --node-ip-address="$head" --port="$port" --include-dashboard=false
await_nodes 1
for node in "${nodes[@]:1}"; do
    start_node "$node" --address="$head:$port"
done
await_nodes "${#nodes[@]}"

# Without job control, a command in the background would ignore Ctrl-C's signal.
set -m
RAY_ADDRESS="$head:$port" rolecast "$@" &
run=$!
set +m
trap 'kill -INT "$run"' USR1
# A trapped signal ends `wait` early.
while :; do
    code=0
    wait "$run" || code=$?
    kill -0 "$run" 2>/dev/null || exit "$code"
done
