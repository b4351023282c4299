import ast
import inspect
from collections import Counter

import pytest

from sbo.search import settings as search
from sbo.surrogate.selection import settings as selection


@pytest.mark.parametrize("module", [search, selection])
def test_no_constant_is_defined_twice(module):
    """No linter sees it, and the later value wins in silence."""
    nodes = ast.walk(ast.parse(inspect.getsource(module)))
    counts = Counter(node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    assert [name for name, count in counts.items() if count > 1 and name.isupper()] == []
