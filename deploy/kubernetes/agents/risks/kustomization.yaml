apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../worker]
nameSuffix: -risks
labels:
  - {pairs: {waybill/agent: risks}, includeSelectors: true}
transformers: [../../worker/naming]
