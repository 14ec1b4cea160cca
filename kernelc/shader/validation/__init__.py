"""Checks WGSL without a GPU: our own checks here, and naga and Tint each in a worker process."""

from .job import Finding, Job
from .validator import VALIDATORS, Validator, choose_validators, unchecked_note, validator_versions

__all__ = ["VALIDATORS", "Finding", "Job", "Validator", "choose_validators", "unchecked_note", "validator_versions"]
