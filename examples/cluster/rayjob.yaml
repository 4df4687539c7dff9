# One sweep on KubeRay. Supply the image, the bucket, and a service account that may use the bucket.
# It needs KubeRay 1.5.1 or later, for `authOptions`.
# The cluster is deleted afterwards, so the result is kept in `storage`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sweep
data:
  sweep.yaml: |
    name: churn
    data: {source: s3://YOUR_BUCKET/churn.csv, target: Churn}
    storage: s3://YOUR_BUCKET/sweeps
    # `auto` cannot see the GPUs of workers that have not started.
    resources: {gpus: 1, wait: 20m}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: churn
spec:
  entrypoint: regsweep run /sweep/sweep.yaml --home /home/ray/regsweep-runs
  shutdownAfterJobFinishes: true
  backoffLimit: 2
  rayClusterSpec:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          serviceAccountName: YOUR_SERVICE_ACCOUNT
          containers:
            - name: head
              image: YOUR_IMAGE
              resources:
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: sweep, mountPath: /sweep}
          volumes:
            - name: sweep
              configMap: {name: sweep}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: YOUR_IMAGE
                resources:
                  limits: {cpu: "4", memory: 14Gi, nvidia.com/gpu: "1"}
