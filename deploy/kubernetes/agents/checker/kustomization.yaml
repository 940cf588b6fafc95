apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../worker]
nameSuffix: -checker
labels:
  - {pairs: {waybill/agent: checker}, includeSelectors: true}
transformers: [../../worker/naming]
