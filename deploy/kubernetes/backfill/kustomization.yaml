apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tidegate
resources: [job.yaml]
images:
  - name: tidegate
    newName: registry.example.com/tidegate
    newTag: 0.1.0
