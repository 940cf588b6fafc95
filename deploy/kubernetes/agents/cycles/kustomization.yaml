apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../worker]
nameSuffix: -cycles
labels:
  - {pairs: {waybill/agent: cycles}, includeSelectors: true}
transformers: [../../worker/naming]
