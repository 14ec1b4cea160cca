- id: kernelc-check
  name: kernelc check
  description: Find faults in WebGPU kernel manifests and templates.
  entry: kernelc check
  args: [manifests]
  language: python
  # A template's fault shows only through the manifests that use it, so the hook checks whole folders.
  pass_filenames: false
  files: \.(json|jinja)$
