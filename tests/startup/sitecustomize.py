"""Makes a deprecation that polycue causes an error, in every command that a test starts."""

import warnings

for category in (DeprecationWarning, FutureWarning):
    warnings.filterwarnings("error", category=category, module=r"polycue\b")
