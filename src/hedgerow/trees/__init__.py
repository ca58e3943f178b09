"""Decision trees and forests: fitting, and the scikit-learn estimators."""
