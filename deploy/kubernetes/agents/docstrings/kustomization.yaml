apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../worker]
nameSuffix: -docstrings
labels:
  - {pairs: {waybill/agent: docstrings}, includeSelectors: true}
transformers: [../../worker/naming]
