# A Ray cluster on AWS for regsweep. `regsweep cluster check` says what you must still supply,
# and docs/cluster.md leads from here to a pulled result.
cluster_name: regsweep
auth_mode: token
max_workers: 4
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  # Runs the driver and MLflow, and holds the ledger. With no CPUs declared, it trains nothing.
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      ImageId: &image YOUR_AMI
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, DeleteOnTermination: true}
      MetadataOptions: {HttpTokens: required}
  # Started when packs wait, and ended when idle. They need no access to S3.
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g5.xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
      MetadataOptions: {HttpTokens: required}
      InstanceMarketOptions: {MarketType: spot}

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
