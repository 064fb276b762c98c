# One `rolecast run` on a Ray cluster that KubeRay (1.6 or later) makes for it and then removes.
# It needs the image of cluster/Dockerfile, a ReadWriteMany volume claim `rolecast` that holds the
# job file and its sources, and the keys:
#   kubectl create secret generic rolecast-keys --from-env-file=keys.env
#   kubectl apply -f cluster/rayjob.yaml
# For an s3:// output, put the AWS_* variables into a secret `rolecast-s3` in the same way.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: rolecast
spec:
  entrypoint: exec rolecast run /shared/job.yaml
  runtimeEnvYAML: |
    env_vars:
      RAY_JOB_STOP_SIGNAL: SIGINT
      RAY_JOB_STOP_WAIT_TIME_S: "1800"
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          securityContext: &user
            fsGroup: 1000
          containers:
            - name: ray-head
              image: &image REGISTRY/rolecast
              # Only the head reads API keys.
              envFrom:
                - secretRef: {name: rolecast-keys, optional: true}
                - &s3
                  secretRef: {name: rolecast-s3, optional: true}
              env: &environment
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: HF_HOME, value: /shared/huggingface}
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts: &mounts
                - {name: shared, mountPath: /shared}
          volumes: &volumes
            - name: shared
              persistentVolumeClaim: {claimName: rolecast}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            securityContext: *user
            containers:
              - name: ray-worker
                image: *image
                envFrom: [*s3]
                env: *environment
                resources:
                  requests: {cpu: "4", memory: 8Gi}
                  limits: {cpu: "4", memory: 8Gi}
                volumeMounts: *mounts
            volumes: *volumes
      # For local teachers, students and candidates. Delete it if all models are APIs.
      - groupName: gpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 1
        rayStartParams: {}
        template:
          spec:
            securityContext: *user
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: *image
                envFrom: [*s3]
                env: *environment
                resources:
                  requests: {cpu: "8", memory: 48Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "8", memory: 48Gi, nvidia.com/gpu: "1"}
                volumeMounts: *mounts
            volumes: *volumes
