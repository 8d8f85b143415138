# The Secret `aloof` is not here: see docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: aloof
resources:
  - namespace.yaml
  - deployment.yaml
  - service.yaml
  - scaling.yaml
  - redis.yaml
  - network-policies.yaml
configMapGenerator:
  - name: aloof
    files: [aloof.yaml]
images:
  - name: aloof
    newName: aloof  # Where you pushed it.
    newTag: 0.1.0
