"""Restricted Boltzmann machines: conditional, discriminative and multimodal.

Equation and section numbers refer to Amer et al., "Deep Multimodal Fusion: A Hybrid Approach".
docs/methods/mmdcrbm.md lists the function that implements each equation.
"""
