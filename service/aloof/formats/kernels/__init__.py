"""Kernels that find the cells of a plain body. They refuse nothing: at anything unusual they give up."""
