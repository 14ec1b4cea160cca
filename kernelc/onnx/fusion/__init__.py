"""Fusing what exporters spell out into the library's ops.

Fused nodes follow the library's contracts whatever the model's opset, so the graph is no longer valid ONNX.
"""

import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass
from onnxscript.rewriter.pattern import RewriteRuleSet
from onnxscript.rewriter.rules.common import fuse_batchnorm_into_conv_rule

from kernelc.onnx.fusion import activations, attention, normalizations
from kernelc.onnx.fusion.products import absorb_epilogues, stack_projections
from kernelc.planning.catalog import Catalog

_RULES = [
    ("ai.onnx.Conv", RewriteRuleSet([fuse_batchnorm_into_conv_rule])),
    ("ai.onnx.LayerNormalization", RewriteRuleSet(normalizations.LAYER_RULES, commute=True)),
    ("ai.onnx.RMSNormalization", RewriteRuleSet(normalizations.RMS_RULES, commute=True)),
    ("ai.onnx.Gelu", RewriteRuleSet(activations.GELU_RULES, commute=True)),
    ("ai.onnx.Swish", RewriteRuleSet(activations.SWISH_RULES, commute=True)),
    ("ai.onnx.Attention", RewriteRuleSet([attention.CORE_RULE])),
    ("ai.onnx.Attention", RewriteRuleSet([attention.HEADS_RULE])),
]
"""In order, each with the op that it needs the library to have."""


def fuse(model: ir.Model, catalog: Catalog) -> set[ir.Node]:
    """Rewrite a folded model whose values are all known, and return the nodes that are new."""
    original = set(model.graph)
    if any(node.attributes.get_int("training_mode") for node in original):
        return set()  # The rule for BatchNormalization does not look at it, and lowering will refuse the node.
    for op, rules in _RULES:
        if op in catalog.ops and rules.apply_to_model(model):
            RemoveUnusedNodesPass()(model)
    for node in model.graph:
        if node not in original:
            node.name = node.outputs[0].name
    absorb_epilogues(model.graph, catalog)
    stack_projections(model.graph, catalog)
    return set(model.graph) - original
