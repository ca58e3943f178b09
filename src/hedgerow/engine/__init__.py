"""Numba kernels over plain arrays: ranking, growing trees and walking them."""
