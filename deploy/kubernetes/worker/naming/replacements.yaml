# Copies an agent's name from its label to each place that needs it.
apiVersion: builtin
kind: ReplacementTransformer
metadata: {name: naming}
replacements:
  - source: {kind: Deployment, fieldPath: metadata.labels.waybill/agent}
    targets:
      - select: {kind: Deployment}
        fieldPaths: [spec.template.spec.containers.0.args.4]
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.valueLocation]
        options: {delimiter: ., index: 1}
  - source: {kind: Deployment, fieldPath: metadata.name}
    targets:
      - select: {kind: Deployment}
        fieldPaths: ["spec.template.spec.volumes.[name=secrets].secret.secretName"]
      - select: {kind: ScaledObject}
        fieldPaths: [spec.scaleTargetRef.name]
