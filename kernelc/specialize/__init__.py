"""From a manifest to its plan program, and from that to the shader modules that it can need.

lower      manifest -> Program: guards, shapes, uniforms and dispatches as graph nodes
resolve    Program and a request -> the plan, with the reason for each verdict
axes       what a pass's shader reads -> the key that picks its module, and every value of that key
"""
