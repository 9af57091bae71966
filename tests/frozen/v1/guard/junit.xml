<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="dryworld" tests="3" skipped="0" failures="0" errors="0">
    <testsuite name="sandbox" tests="3" skipped="0" errors="0" failures="0">
        <testcase name="1. The normal path" classname="sandbox"/>
        <testcase name="4. A hard-gated action without approval" classname="sandbox"/>
        <testcase name="6. The spend ceiling" classname="sandbox"/>
    </testsuite>
</testsuites>
