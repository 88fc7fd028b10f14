"""What the tests of `kernel_test` share."""

from kernelsuites import kernel_test

MATRIX = {"x": "rows width"}


def double(x):
    return 2 * x


def facts(request):
    return dict(request.node.user_properties)


def seen_by_the_kernel(try_id, inputs, name="values-float32", **options):
    seen = []

    def kernel(x, **others):
        seen.append(x.detach())
        return 2 * x

    assert (
        try_id(kernel_test(kernel, lambda x, **others: 2 * x, inputs, **options), name) == "passed"
    )
    return seen
