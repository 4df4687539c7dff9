# A Ray cluster on machines that you already have. `regsweep cluster check FILE` says what you must
# still supply, and docs/cluster.md leads from here to a pulled result.
cluster_name: lab
auth_mode: token

provider:
  type: local
  head_ip: YOUR_HEAD
  worker_ips: [YOUR_FIRST_WORKER, YOUR_SECOND_WORKER]

auth:
  ssh_user: YOUR_ACCOUNT
  # Ray copies this key to the head, which starts the workers with it. Make one for this use alone.
  ssh_private_key: ~/.ssh/regsweep

# `regsweep cluster up` puts this project in ~/regsweep-kit, with the versions of your machine.
# uv chooses the build of torch that suits each node's GPU driver. Nodes may share a home folder, so
# each works in a folder of its own there, on its own copy of the kit.
setup_commands:
  - >-
    set -e; node=~/regsweep-nodes/$(uname -n); mkdir -p "$node"; cd "$node";
    rm -rf kit; cp -R ~/regsweep-kit kit;
    test -x uv/bin/uv || python3 -m pip install --target uv uv;
    test -d venv || uv/bin/uv venv --no-project --python "$(cat kit/python-version)" venv;
    uv/bin/uv pip install --python ./venv --reinstall-package regsweep --torch-backend auto
    --constraint kit/constraints.txt ./kit
  - >-
    grep -q regsweep-nodes ~/.bashrc ||
    printf '\n%s\n' 'export PATH=~/regsweep-nodes/$(uname -n)/venv/bin:$PATH' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  # With a list of hosts, Ray would otherwise take its last workers to be still running.
  - rm -f /tmp/ray/cluster-*.state
  - >-
    ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats
  - setsid --fork nohup regsweep head mlflow > ~/mlflow.log 2>&1 < /dev/null; sleep 1
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
