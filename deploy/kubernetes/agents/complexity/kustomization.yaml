apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../worker]
nameSuffix: -complexity
labels:
  - {pairs: {waybill/agent: complexity}, includeSelectors: true}
transformers: [../../worker/naming]
