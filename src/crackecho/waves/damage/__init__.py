"""Damage models: reflection and transmission matrices between the modes of a section."""
