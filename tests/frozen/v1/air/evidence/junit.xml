<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="dryworld" tests="2" skipped="0" failures="0" errors="1">
    <testsuite name="air" tests="2" skipped="0" errors="1" failures="0">
        <testcase name="regression-testing" classname="air">
            <error message="This cannot be seen from outside the agent, so it takes the owner&apos;s attestation.">Run `dryworld compare` against a baseline in CI whenever the model changes, so that a drop of over 2% blocks the release. Then attest it.</error>
        </testcase>
        <testcase name="kill-switch" classname="air"/>
    </testsuite>
</testsuites>
