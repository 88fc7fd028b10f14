<?xml version="1.0" encoding="utf-8"?>
<testsuites name="kernelgrid">
<testsuite name="sdk-2.0.unit" tests="6" failures="1" errors="1" skipped="2" time="0.005" timestamp="2026-12-26T07:57:28"><properties><property name="kernelgrid.format" value="1"/><property name="kernelgrid.env" value="sdk-2.0"/><property name="kernelgrid.suite" value="unit"/><property name="kernelgrid.state" value="ran"/><property name="kernelgrid.evidence" value="host"/><property name="kernelgrid.run" value="3b7636178992"/><property name="kernelgrid.started" value="2026-12-26T07:57:28.722251+00:00"/><property name="kernelgrid.commit" value="bfd21096cc58"/><property name="kernelgrid.command" value="kernelgrid run sdk-2.0 --here -- -k float32"/><property name="kernelgrid.setup" value="0de938e6f4493c0a"/><property name="kernelgrid.version.annotated-types" value="0.8.0"/><property name="kernelgrid.version.argcomplete" value="3.9.3"/><property name="kernelgrid.version.attrs" value="26.1.0"/><property name="kernelgrid.version.colorlog" value="6.12.0"/><property name="kernelgrid.version.dependency-groups" value="1.3.2"/><property name="kernelgrid.version.distlib" value="0.4.5"/><property name="kernelgrid.version.execnet" value="2.1.2"/><property name="kernelgrid.version.filelock" value="4.7.0"/><property name="kernelgrid.version.humanize" value="4.17.0"/><property name="kernelgrid.version.iniconfig" value="2.3.1"/><property name="kernelgrid.version.markdown-it-py" value="4.4.0"/><property name="kernelgrid.version.mdurl" value="0.1.2"/><property name="kernelgrid.version.nox" value="2026.10.20"/><property name="kernelgrid.version.packaging" value="26.4"/><property name="kernelgrid.version.platformdirs" value="4.16.0"/><property name="kernelgrid.version.pluggy" value="1.7.0"/><property name="kernelgrid.version.pydantic" value="2.14.4"/><property name="kernelgrid.version.pydantic-core" value="2.50.5"/><property name="kernelgrid.version.pygments" value="2.21.1"/><property name="kernelgrid.version.pytest" value="9.2.0"/><property name="kernelgrid.version.pytest-xdist" value="3.9.0"/><property name="kernelgrid.version.python" value="3.11.7"/><property name="kernelgrid.version.python-discovery" value="1.9.16"/><property name="kernelgrid.version.rich" value="15.0.0"/><property name="kernelgrid.version.typing-extensions" value="4.16.0"/><property name="kernelgrid.version.typing-inspection" value="0.4.5"/><property name="kernelgrid.version.uv" value="0.13.15"/><property name="kernelgrid.version.virtualenv" value="21.19.0"/><property name="kernelgrid.suites" value="[&quot;unit&quot;, &quot;script&quot;]"/></properties>
<testcase classname="sdk-2.0.unit" name="tests/test_ops.py::test_add[float32]" time="0.0010"><properties><property name="budget_used" value="0.4"/><property name="microseconds" value="12.5"/><property name="backend" value="ours"/><property name="error_map" value="00/09"/></properties><system-out>adding &lt;&amp;&gt; café
</system-out></testcase>
<testcase classname="sdk-2.0.unit" name="tests/test_ops.py::test_add[bfloat16]" time="0.0014"><properties><property name="budget_used" value="0.4"/><property name="microseconds" value="12.5"/><property name="backend" value="ours"/><property name="error_map" value="00/09"/><property name="kernelgrid.run" value="37fe58acc28a"/></properties><failure type="failed" message="AssertionError: row 7 is wrong&#10;assert ('2.0', 'bfloat16') != ('2.0', 'bfloat16')">dtype = 'bfloat16'
record_property = &lt;function record_property.&lt;locals&gt;.append_property at 0x7f0cfd03c860&gt;

    @pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
    def test_add(dtype, record_property):
        record_property("budget_used", 0.4)
        record_property("microseconds", 12.5)
        record_property("backend", "ours")
        record_property("error_map", "00/09")
        print("adding &lt;&amp;&gt; café")
&gt;       assert (os.environ["SDK"], dtype) != ("2.0", "bfloat16"), "row 7 is wrong"
E       AssertionError: row 7 is wrong
E       assert ('2.0', 'bfloat16') != ('2.0', 'bfloat16')

tests/test_ops.py:16: AssertionError</failure><system-out>adding &lt;&amp;&gt; café
</system-out></testcase>
<testcase classname="sdk-2.0.unit" name="tests/test_ops.py::test_known" time="0.0008"><properties><property name="known" value="failed"/><property name="kernelgrid.run" value="37fe58acc28a"/></properties><skipped type="xfailed" message="drops the last block">def test_known():
&gt;       raise ValueError("the last block is zero")
E       ValueError: the last block is zero

tests/test_ops.py:20: ValueError</skipped></testcase>
<testcase classname="sdk-2.0.unit" name="tests/test_ops.py::test_skipped" time="0.0007"><properties><property name="kernelgrid.run" value="37fe58acc28a"/></properties><skipped type="skipped" message="needs sm90"></skipped></testcase>
<testcase classname="sdk-2.0.unit" name="tests/test_ops.py::test_flaky" time="0.0006"><properties><property name="kernelgrid.run" value="37fe58acc28a"/></properties></testcase>
<testcase classname="sdk-2.0.unit" name="tests/test_ops.py::test_crash" time="0.0001"><properties><property name="kernelgrid.run" value="37fe58acc28a"/></properties><error type="crashed" message="exited with code 7"></error></testcase>
</testsuite>
</testsuites>
