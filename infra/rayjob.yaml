# One sweep on a Ray cluster of its own, under KubeRay 1.6 or later.
#   kubectl apply -f infra/kubernetes.yaml -f infra/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: vico-sweep
  namespace: vico
spec:
  entrypoint: >-
    python -m vico_cli sweep /opt/vico/examples/table4.toml
    --counts s3://amzn-s3-demo-bucket/runs/counts --data s3://amzn-s3-demo-bucket/data
    --out s3://amzn-s3-demo-bucket/runs/table4
  backoffLimit: 2  # A new attempt resumes the sweep.
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0"}  # It only drives.
      template:
        spec:
          serviceAccountName: vico
          containers:
            - name: head
              image: &image 111122223333.dkr.ecr.us-east-1.amazonaws.com/vico:0.3.0
              env: &env
                - {name: AWS_REGION, value: us-east-1}
                - {name: VICO_FEATURES, value: "s3://amzn-s3-demo-bucket/runs/features"}
              securityContext: &unprivileged {runAsNonRoot: true, allowPrivilegeEscalation: false}
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 1
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: vico
            tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
            containers:
              - name: worker
                image: *image
                env: *env
                securityContext: *unprivileged
                resources:
                  limits: {cpu: "7", memory: 24Gi, nvidia.com/gpu: "1"}
