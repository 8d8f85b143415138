"""Delivers incidents to the receivers that the operator has named."""
