"""Fitting one network: data module, Lightning module, callbacks and trainer."""
