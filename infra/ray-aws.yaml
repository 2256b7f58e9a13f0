# A Ray cluster on AWS: a small head, and up to four GPU workers that start on demand.
# Replace the account 111122223333, the bucket, the AMI, the subnet and the security group, then:
#   ray up infra/ray-aws.yaml
cluster_name: vico
max_workers: 4
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  use_internal_ips: true  # No node has a public address: run `ray up` from inside the VPC or a VPN.
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: 111122223333.dkr.ecr.us-east-1.amazonaws.com/vico:0.3.0
  container_name: vico
  run_options:
    - --ulimit nofile=65536:65536
    - --env AWS_REGION=us-east-1
    - --env VICO_FEATURES=s3://amzn-s3-demo-bucket/runs/features

initialization_commands:
  - >-
    aws ecr get-login-password --region us-east-1 |
    docker login --username AWS --password-stdin 111122223333.dkr.ecr.us-east-1.amazonaws.com

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It only drives.
    node_config:
      <<: &every_node
        # With NVIDIA's driver 580 or later, which Ray's default lacks. docs/clusters.md finds one.
        ImageId: ami-0123456789abcdef0
        SubnetIds: [subnet-0123456789abcdef0]
        # Admit only this group itself, and SSH from your network. Ray's own admits SSH from anywhere.
        SecurityGroupIds: [sg-0123456789abcdef0]
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}
      InstanceType: m6i.xlarge
      IamInstanceProfile: {Name: vico-head}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1}
    node_config:
      <<: *every_node
      InstanceType: g6.2xlarge
      IamInstanceProfile: {Name: vico-job}

setup_commands: []  # The image has everything.
head_setup_commands: []
worker_setup_commands: []

# The launcher copies your Ray token to every node. Jobs go through `ray dashboard`'s SSH tunnel.
head_start_ray_commands:
  - ray stop
  - >-
    RAY_AUTH_MODE=token ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - RAY_AUTH_MODE=token ray start --address=$RAY_HEAD_IP:6379
