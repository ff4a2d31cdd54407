//! The arguments that name the user's tests.

use crate::experiment::TestCommand;

#[derive(clap::Args)]
pub(super) struct TestArguments {
    /// Also run the tests of this server, which a replay does not contact. Its tools really run
    #[arg(long, value_name = "NAME")]
    allow_server: Vec<String>,
    /// The command that runs the tests, such as `pytest tests/`
    #[arg(trailing_var_arg = true, required = true, value_name = "TEST_COMMAND")]
    command: Vec<String>,
}

impl TestArguments {
    pub(super) fn read(self) -> TestCommand {
        crate::support::secret_names::register_environment();
        crate::support::secret_names::register_command(&self.command);
        TestCommand { words: self.command, allowed_servers: self.allow_server }
    }
}
