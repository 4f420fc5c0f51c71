version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
breaking:
  use: [FILE]
  # Agents pass these only to agents of their own kind, and no user's program sees one.
  ignore: [proto/kiln/v1/checkpoint.proto]
