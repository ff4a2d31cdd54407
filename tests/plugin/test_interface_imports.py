"""A process loads only the parts of aitest, and of Python, that its tests use."""


def test_a_blocking_run_loads_no_event_loop_and_no_unused_feature(suite):
    suite.write(
        """
        import sys
        from pytest_aitest import Agent, MCPServer, Script, call, expect

        def test_it(aitest_run):
            kv = MCPServer([sys.executable, "-m", "pytest_aitest.testing.mcp_server"])
            agent = Agent(Script([call("list_keys"), lambda request: "None."]), servers=[kv])

            expect(aitest_run(agent, "List")).called("list_keys").succeeded()

            unused = ["_gateway", "_judges", "_scoring", "_tools.signature"]
            heavy = {"asyncio", "concurrent.futures", *(f"pytest_aitest.{m}" for m in unused)}
            assert not heavy & set(sys.modules)

        def test_an_async_tool_brings_the_loop(aitest_run):
            async def ping() -> str:
                return "pong"

            result = aitest_run(Agent(Script([call("ping"), "Done."]), tools=[ping]), "Ping")

            expect(result).tool_returned("ping", "pong")
        """,
        prelude=False,
    )

    suite.run().assert_outcomes(passed=2)


def test_pytest_does_not_rewrite_the_packages_modules(suite):
    suite.write(
        """
        def test_it():
            ours = [m for name, m in sys.modules.items() if name.startswith("pytest_aitest")]
            rewritten = {module.__name__ for module in ours if "@pytest_ar" in vars(module)}

            assert rewritten == {"pytest_aitest", "pytest_aitest.plugin"}
        """
    )
    # pytest does this by itself for a wheel, but not for an editable install.
    marking = 'import pytest; pytest.register_assert_rewrite("pytest_aitest")'
    suite.write(marking, "as_a_wheel.py", prelude=False)
    command = suite.command()
    command[command.index("aitest") : command.index("aitest")] = ["as_a_wheel", "-p"]

    suite.pytester.run(*command).assert_outcomes(passed=1, warnings=0)
