# helm install statecast deploy/helm/statecast -f deploy/helm/statecast/values-gpu.yaml
# Needs NVIDIA's device plugin, and the image built with --target gpu.

config:
  model:
    # Not auto, with which a pod that cannot see its GPU would go on without it.
    device: gpu

# CUDA's libraries take host memory too.
resources:
  requests: {cpu: "2", memory: 4Gi}
  limits: {memory: 6Gi, nvidia.com/gpu: 1}

tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
