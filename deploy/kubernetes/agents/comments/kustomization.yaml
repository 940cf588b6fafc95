apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../worker]
nameSuffix: -comments
labels:
  - {pairs: {waybill/agent: comments}, includeSelectors: true}
transformers: [../../worker/naming]
