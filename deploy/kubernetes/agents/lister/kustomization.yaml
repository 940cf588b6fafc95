apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../worker]
nameSuffix: -lister
labels:
  - {pairs: {waybill/agent: lister}, includeSelectors: true}
transformers: [../../worker/naming]
