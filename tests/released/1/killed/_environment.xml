<?xml version="1.0" encoding="utf-8"?>
<testsuites name="kernelgrid">
<testsuite name="killed._environment" tests="1" failures="0" errors="1" skipped="0" time="0.000" timestamp="2026-12-26T07:57:35"><properties><property name="kernelgrid.format" value="1"/><property name="kernelgrid.env" value="killed"/><property name="kernelgrid.suite" value="_environment"/><property name="kernelgrid.state" value="interrupted"/><property name="kernelgrid.evidence" value="host"/><property name="kernelgrid.reason" value="the run has not finished"/><property name="kernelgrid.run" value="7af9188431bd"/><property name="kernelgrid.started" value="2026-12-26T07:57:35.514284+00:00"/><property name="kernelgrid.commit" value="bfd21096cc58"/><property name="kernelgrid.command" value="kernelgrid run killed --here -- --junitxml=mine.xml"/></properties>
<testcase classname="killed._environment" name="interrupted" time="0.0000"><error type="error" message="the run has not finished"></error></testcase>
</testsuite>
</testsuites>
