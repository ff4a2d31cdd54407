//! A suite that mostly fails, for `tests/mending` to give to `aitest mend`.

use aitest::{Agent, Lab, McpServer, Provider};

macro_rules! tasks {
    ($($name:ident: $prompt:literal => $tool:literal,)*) => {$(
        #[aitest::test]
        #[ignore = "it needs the stand-in of tests/mending"]
        async fn $name(lab: &Lab) -> aitest::Result<()> {
            let server = McpServer::stdio(["python", "-S", "${CITY_SERVER}"]);
            let agent = Agent::new(Provider::new("openai/gpt-4o-mini")).server(server);
            lab.run(&agent, $prompt).await?.expect().called($tool);
            Ok(())
        }
    )*};
}

tasks! {
    taxi_in_oslo: "A taxi in Oslo" => "city_request",
    taxi_in_lima: "A taxi in Lima" => "city_request",
    taxi_in_turin: "A taxi in Turin" => "city_request",
    time_in_oslo: "The time in Oslo" => "city_status",
    time_in_lima: "The time in Lima" => "city_status",
    time_in_turin: "The time in Turin" => "city_status",
    hotel_in_oslo: "A hotel in Oslo" => "city_service",
    hotel_in_lima: "A hotel in Lima" => "city_service",
    hotel_in_turin: "A hotel in Turin" => "city_service",
    news_of_oslo: "The news of Oslo" => "city_update",
    news_of_lima: "The news of Lima" => "city_update",
    news_of_turin: "The news of Turin" => "city_update",
}
