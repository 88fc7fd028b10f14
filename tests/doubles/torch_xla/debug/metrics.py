executions = []


def metric_data(name):
    assert name == "ExecuteTime"
    return (len(executions), 0.0, ()) if executions else None
