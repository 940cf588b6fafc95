apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../worker]
nameSuffix: -writer
labels:
  - {pairs: {waybill/agent: writer}, includeSelectors: true}
transformers: [../../worker/naming]
