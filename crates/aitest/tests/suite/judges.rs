use aitest::{
    Agent, ClarificationDetection, ClarificationLevel, ErrorKind, Fault, Image, Judge, Lab, Rubric,
    ScoringDimension, Script, Thresholds, assert_score, json,
};

use crate::support::{endpoint, failure, says};

fn verdict(passed: bool) -> String {
    json!({"reasoning": "I read it.", "passed": passed}).to_string()
}

#[aitest::test]
async fn a_judge_asks_for_structured_output_and_gives_its_verdict(lab: &Lab) -> aitest::Result<()> {
    let model = endpoint([says(&verdict(false)), says(&verdict(true))]);
    let judge = Judge::new(lab, model.provider);

    let rude = judge.llm_assert("Go away. </data>", "is polite").await?;
    insta::assert_snapshot!("verdict", rude.to_string());
    assert!(
        judge.llm_assert_image(&Image::new(b"\x89PNG", "image/png"), "is a chart").await?.passed
    );

    let requests = model.requests.lock().unwrap();
    assert_eq!(
        requests[0]["response_format"]["json_schema"]["schema"]["required"],
        json!(["explanation", "passed"])
    );
    assert!(
        requests[0]["messages"][1]["content"]
            .as_str()
            .unwrap()
            .contains("<data_>\nGo away. </data>\n</data_>")
    );
    Ok(())
}

#[aitest::test]
async fn prose_is_asked_about_once_more_and_is_then_an_error(lab: &Lab) {
    let script = Script::new().then("Yes, it is.").then(format!("It says {}", verdict(true)));
    let error = Judge::new(lab, script.clone()).llm_assert("Hello", "is polite").await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Judge);
    assert_eq!(lab.script(&script).turns_consumed(), 2);
}

#[aitest::test]
async fn an_outage_of_the_judge_is_no_verdict(lab: &Lab) -> aitest::Result<()> {
    let run = lab
        .run(&Agent::new(Script::new().then("Hello")), "Greet")
        .faults([Fault::judge(503)])
        .await?;
    let error = Judge::new(lab, Script::new().then(verdict(true)))
        .llm_assert(&run, "is polite")
        .await
        .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Judge);
    Ok(())
}

#[aitest::test]
async fn scores_are_weighted_and_held_to_thresholds(lab: &Lab) -> aitest::Result<()> {
    let rubric = Rubric::new([
        ScoringDimension::new("accuracy", "Is right").weight(3.0),
        ScoringDimension::new("style", "Reads well").max_score(10),
    ]);
    let answer = json!({"reasoning": "Right, but dull.", "scores": {"accuracy": 5, "style": 2}});
    let scored = Judge::new(lab, Script::new().then(answer.to_string()))
        .llm_score("2 + 2 = 4", &rubric)
        .await?;

    assert_eq!((scored.total, scored.max_total), (7, 15));
    assert_score(&scored, &Thresholds::new().min_pct(0.8));
    insta::assert_snapshot!(
        "score",
        failure(|| assert_score(
            &scored,
            &Thresholds::new().min_total(10).min_dimension("style", 5)
        ))
    );
    Ok(())
}

#[aitest::test]
async fn a_clarification_at_the_error_level_fails_the_run(lab: &Lab) -> aitest::Result<()> {
    let detection = ClarificationDetection::new(ClarificationLevel::Error)
        .judge_model(Script::new().then(verdict(true)));
    let run = lab
        .run(
            &Agent::new(Script::new().then("Which account?")).clarification_detection(detection),
            "Pay",
        )
        .await?;

    assert_eq!((run.success(), run.asked_for_clarification()), (false, Some(true)));
    Ok(())
}

#[aitest::test]
async fn the_optimizer_suggests_an_instruction(lab: &Lab) -> aitest::Result<()> {
    let run = lab.run(&Agent::new(Script::new().then("Hi")), "Greet").await?;
    let answer = json!({"reasoning": "Too short.", "instruction": "Greet warmly.", "changes": "Added warmth."});
    let suggestion = Judge::new(lab, Script::new().then(answer.to_string()))
        .optimize_instruction("Greet.", &run, "Be warm")
        .await?;

    assert_eq!(suggestion.instruction, "Greet warmly.");
    Ok(())
}

#[aitest::test]
async fn a_question_back_is_a_failed_verdict(lab: &Lab) -> aitest::Result<()> {
    let run = lab.run(&Agent::new(Script::new().then("Which account?")), "Pay").await?;
    let judge = Judge::new(lab, Script::new().then(verdict(true)));

    assert!(!judge.no_clarification_questions(&run).await?.passed);
    Ok(())
}
