"""The leaf-wise grower on histograms, and the rounds of boosting around it."""
