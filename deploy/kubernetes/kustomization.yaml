# A fleet that serves the demo's team. It needs KEDA, and the Secrets of `waybill secrets`: see docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: waybill
labels:
  - {pairs: {app.kubernetes.io/part-of: waybill}, includeSelectors: true}
images:
  - {name: waybill, newName: registry.example/waybill, newTag: 0.1.0}  # where you pushed deploy/Dockerfile's image
resources:
  - servers  # leave these out to use your own
  - orchestrator
  - agents/lister
  - agents/complexity
  - agents/cycles
  - agents/risks
  - agents/docstrings
  - agents/comments
  - agents/writer
  - agents/checker
replacements:
  # KEDA asks from its own namespace.
  - source: {kind: Service, name: orchestrator, fieldPath: metadata.namespace}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.url]
        options: {delimiter: ., index: 1}
