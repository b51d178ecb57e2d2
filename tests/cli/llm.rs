//! `kind = "llm"`

use std::collections::HashSet;
use std::time::{Duration, Instant};
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::mock::{Reply, Server};
use crate::provider::{self, completion, error, prompt};
use crate::support::*;

pub const ROWS: usize = 12;

pub fn llm_project(base_url: &str) -> Project {
    let project = Project::with_quiz(&[]);
    let run = format!(
        "[[run]]\nname = 'llm'\nset.eval.max_rows = {ROWS}\nset.model = {{ kind = 'llm', \
         name = 'gpt-4.1-mini', base_url = '{base_url}', api_key_env = 'TEST_KEY' }}\n"
    );
    project.write("e.toml", project.read("e.toml") + &run);
    project
}

pub fn mock_project(
    intercept: impl FnMut(usize, &crate::mock::Request) -> Option<Reply> + Send + 'static,
) -> (Server, Project) {
    let server = provider::start(intercept);
    let project = llm_project(&format!("{}/v1", server.url));
    (server, project)
}

#[test]
fn replies_are_cached_until_the_request_changes() {
    let (server, project) = mock_project(|_, _| None);
    let report = project.run("--set seeds=[0,1]");
    assert_eq!(server.take().len(), ROWS);
    assert_eq!(report.run("llm")["audit"], "causal");
    assert_eq!(report.run("llm")["replies"]["models"], json!(["served"]));
    assert!(report.predictions("llm").iter().all(|row| (row.p_correct - 0.7).abs() < 1e-6));

    project.cb("cache gc --all").expect(0);
    let again = project.run("--set model.concurrency=1 --set model.max_requests=0");
    assert_eq!((server.take().len(), again.predictions("llm")), (0, report.predictions("llm")));
    for change in ["name=other", "temperature=0.5", "template=readable_stats", "history=1"] {
        project.run(&format!("--set model.{change}"));
        assert!(server.take().len() > ROWS / 2, "{change}");
    }
    assert!(!project.any_file_contains(KEY));
}

#[test]
fn each_provider_gets_its_own_parameters_whether_or_not_it_reasons() {
    let (server, project) = mock_project(|_, _| None);
    let deepseek = format!("provider=deepseek base_url={} name=deepseek-flash", server.url);
    for (settings, source) in [
        ("name=gpt-6-astra".to_owned(), "from_text"),
        ("name=openai/gpt-6-astra".to_owned(), "from_text"),
        ("name=gpt-6-luna reasoning_effort=none".to_owned(), "from_logprobs"),
        (deepseek.clone(), "from_logprobs"),
        (format!("{deepseek} reasoning_effort=high"), "from_text"),
    ] {
        let flags: String =
            settings.split(' ').map(|setting| format!(" --set model.{setting}")).collect();
        assert_eq!(project.run(&flags).run("llm")["replies"][source], ROWS, "{settings}");
    }
}

#[test]
fn transient_errors_are_retried() {
    let mut asked_to_wait = Instant::now();
    let (server, project) = mock_project(move |count, _| match count {
        1 => {
            asked_to_wait = Instant::now();
            Some(error(429, "rate_limit_exceeded", "slow down").with("retry-after", "1"))
        }
        2 if asked_to_wait.elapsed() < Duration::from_secs(1) => Some(error(400, "", "too soon")),
        3 => Some(Reply::new(503, "<html>busy</html>")),
        4 => Some(Reply { delay: Duration::from_secs(600), ..Reply::new(200, "") }),
        5 => Some(Reply::new(200, "\n\n")),
        6 => Some(completion("", "insufficient_system_resource", Value::Null)),
        7 => Some(Reply { cut: Some(9), ..completion("A", "stop", Value::Null) }),
        _ => None,
    });
    let report = project.run("--set model.timeout=3");
    assert_eq!(report.run("llm")["replies"]["from_logprobs"], ROWS);
    assert_eq!(server.take().len(), ROWS + 6);
}

#[test]
fn one_runs_cap_does_not_stop_another_with_the_same_prompts() {
    let (server, project) = mock_project(|_, _| {
        let reply = json!({ "choices": [{ "message": { "content": "B" } }], "usage": { "total_tokens": 3 } });
        Some(Reply::new(200, reply.to_string()))
    });
    let text = project.read("e.toml");
    let capped = text[text.find("[[run]]").unwrap()..].replace("'llm'\n", "'capped'\n");
    project.write(
        "e.toml",
        text.replace(
            "[[run]]",
            &(capped.replace("'TEST_KEY'", "'TEST_KEY', max_requests = 3") + "[[run]]"),
        ),
    );
    let outcome = project.cb("run e.toml --out out");
    assert_eq!(project.report("out", outcome).run("llm")["replies"]["from_text"], ROWS);
    assert_eq!(server.take().len(), ROWS);
}

#[test]
fn a_bad_key_or_an_empty_balance_is_tried_once() {
    for (status, kind, problem) in [
        (429, "insufficient_quota", "used up"),
        (402, "unknown_error", "used up"),
        (400, "invalid_request_error", "[the key]"),
    ] {
        let (server, project) = mock_project(move |_, _| Some(error(status, kind, KEY)));
        assert_contains(&project.run_with_status("", 1).outcome.stderr, &[problem]);
        assert!(server.take().len() == 1 && !project.any_file_contains(KEY));
    }
    let (server, project) = mock_project(|_, _| None);
    let with_key =
        |key| Outcome::from(project.command("run e.toml").env("TEST_KEY", key).output().unwrap());
    with_key("").refused(&["TEST_KEY is not set"]);
    assert!(project.cache_entries("artifacts").is_empty());
    assert_contains(
        &with_key("sk-wrong").expect(1).stderr,
        &["does not accept the key in TEST_KEY"],
    );
    assert!(server.take().len() == 1 && !project.any_file_contains("sk-wrong"));
}

#[test]
fn caps_and_ctrl_c_stop_requests_and_keep_the_replies() {
    let slow = |count: usize, _: &_| {
        let delay = Duration::from_millis(if count > 7 { 700 } else { 0 });
        Some(Reply { delay, ..completion("A", "stop", Value::Null) })
    };
    let (server, project) = mock_project(slow);
    let capped = project.run_with_status("--set model.max_requests=5", 1);
    assert_contains(&capped.outcome.stderr, &["max_requests = 5", "5 of 12 replies are stored"]);
    let mut requests = server.take();
    assert_eq!(requests.len(), 5);

    // A reply costs 1 and may cost 32, so a third could exceed the cap.
    let priced = "--set model.price={input=0,output=1e6} --set model.max_cost=33.5";
    assert_contains(&project.run_with_status(priced, 1).outcome.stderr, &["max_cost", "7 of 12"]);

    let mut coordinator = project.start("--set model.concurrency=1");
    eventually("a request in flight", || {
        requests.extend(server.take());
        requests.len() >= 8
    });
    kill_process(Pid::from_child(&coordinator), Signal::INT).unwrap();
    assert_eq!(coordinator.wait().unwrap().code(), Some(130));
    project.run("");
    requests.extend(server.take());
    assert_eq!(
        (requests.iter().map(prompt).collect::<HashSet<_>>().len(), requests.len()),
        (ROWS, ROWS)
    );
}

#[test]
fn unusable_replies_count_as_guesses_and_other_runs_are_scored_on_the_same_rows() {
    let replies = [
        ("**B**", "stop"),
        ("I'm sorry, no.", "stop"),
        ("", "stop"),
        ("Well,", "length"),
        ("?", "stop"),
        ("b", "stop"),
    ];
    let (_server, project) = mock_project(move |count, _| {
        let (text, finish_reason) = replies[count % replies.len()];
        Some(completion(text, finish_reason, Value::Null))
    });
    project.write("e.toml", project.read("e.toml") + &runs(&["elo"]));
    let report = project.run("");
    let counts = ["from_text", "refused", "empty", "cut_off", "unparsed"];
    assert_eq!(
        counts.map(|count| report.run("llm")["replies"][count].as_u64().unwrap()),
        [4, 2, 2, 2, 2]
    );
    let guesses =
        report.predictions("llm").into_iter().filter(|row| row.p_options == [1.0 / 3.0; 3]);
    assert_eq!(guesses.count(), 8);
    assert_contains(&project.read("out/index.html"), &["2 refused", "sample of 12"]);

    assert_eq!(
        json!([report.run("llm")["sample"], report.run("llm")["rank"]]),
        json!([true, null])
    );
    let shared = &report.json["samples"][0]["runs"][1];
    let alone = project.run(&format!("--only elo --set eval.max_rows={ROWS}"));
    assert_eq!(shared["test"], alone.run("elo")["test"]);
}

#[test]
fn a_dry_run_shows_a_prompt_and_a_cost_and_data_in_a_prompt_stays_data() {
    let (server, project) = mock_project(|_, _| None);
    project.write("quiz.csv", project.read("quiz.csv").replace("b1", "{{ 6 * 7 }}<b>"));
    project.write(
        "taxa.csv",
        "species_code,scientific_name,family,common_name\nb2,Erithacus rubecula,Muscicapidae,Robin",
    );
    project.write("own.tera", "{% for past in history %}{{ past.concept }};{% endfor %} {{ stats.user_seen }}={{ question.position }}");
    let flags = "--set data.taxonomy=taxa.csv --set model.price={input=1,output=2}";
    let shown = project.cb(&format!("run e.toml --dry-run {flags}")).expect(0).stdout;
    assert_contains(
        &shown,
        &["| A learner is taking a quiz", "12 requests", "384 output tokens", "Cost: about 0.00"],
    );
    assert!(server.take().is_empty());

    project.run(&format!("{flags} --set model.template=own.tera"));
    let prompts: Vec<String> = server.take().iter().map(prompt).collect();
    assert_contains(&prompts.concat(), &["{{ 6 * 7 }}<b>;", "Robin;"]);
    let counts =
        prompts.iter().map(|prompt| prompt.rsplit(' ').next().unwrap().split_once('=').unwrap());
    assert!(counts.into_iter().all(|(seen, position)| seen == position));

    project.write("own.tera", "{{ question.answer }}");
    project.cb("run e.toml --set model.template=own.tera").refused(&["template", "answer"]);
    project.write("own.tera", "{% if %}");
    project.cb("check e.toml --set model.template=own.tera").refused(&["`model.template`"]);
    assert!(server.take().is_empty());
}

#[test]
fn on_binary_data_the_prompt_asks_whether_the_learner_is_right() {
    let (server, project) = mock_project(|_, _| Some(completion("Wrong", "stop", Value::Null)));
    let rows = (0..300).map(|row| format!("u{},s{},{}\n", row / 10, row % 7, row % 3 / 2));
    project.write("binary.csv", format!("learner,concept,correct\n{}", String::from_iter(rows)));
    let data = "set.data = { format = 'table', path = 'binary.csv', columns = { learner = 'learner', concept = 'concept', correct = 'correct' } }\n";
    project.edit("e.toml", QUIZ, data);
    assert!(project.run("").predictions("llm").iter().all(|row| row.p_correct == 0.0));
    assert_contains(&prompt(&server.take()[0]), &["right or wrong?\nA. Right\nB. Wrong"]);
}

#[test]
fn the_paper_sends_no_request_without_its_profile_and_stored_replies_are_reused() {
    let (server, project) = mock_project(|_, _| None);
    let paper = format!("run {} --out out --only DeepSeek", repo_path("experiments/paper.toml"));
    let mut command = project.command(&format!("{paper} --set model.base_url={}", server.url));
    let outcome = Outcome::from(command.env("DEEPSEEK_API_KEY", KEY).output().unwrap()).expect(0);
    assert_eq!(project.report("out", outcome).run("DeepSeek")["reason"], "needs --profile llm");
    assert!(server.take().is_empty());

    // The names and keys of format 1, for a server that is not there.
    let project = llm_project("http://127.0.0.1:1/v1");
    project.write("same.tera", "?");
    let stored = repo_path("tests/stored/replies-v1");
    for file in fs::read_dir(&stored).unwrap().flatten() {
        let name = format!("cache/replies-v1/{}", file.file_name().display());
        project.write(&name, fs::read(file.path()).unwrap());
    }
    let report = project.run("--set model.template=same.tera --set model.max_requests=0");
    assert_eq!(report.run("llm")["replies"]["from_text"], ROWS);
}

#[test]
#[ignore = "needs the llama.cpp server that .ci/servers starts"]
fn a_real_llama_cpp_server_answers_through_the_openai_provider() {
    let project = llm_project(&env::var("CB_TEST_LLAMA").expect("CB_TEST_LLAMA names the server"));
    let flags = "--set model.name=smol --set model.history=3 --set model.max_tokens=4";
    let replies = project.run(flags).run("llm")["replies"].clone();
    let kinds = ["from_logprobs", "from_text", "refused", "empty", "cut_off", "unparsed"];
    assert_eq!(kinds.map(|kind| replies[kind].as_u64().unwrap()).iter().sum::<u64>(), ROWS as u64);
    assert!(
        replies["models"] == json!(["smol"]) && replies["input_tokens"].as_u64() > Some(600),
        "{replies}"
    );
    assert!(project.any_file_contains("top_logprobs\":[{"));

    let wrong = project.command("run e.toml").env("TEST_KEY", "sk-wrong").output().unwrap();
    assert_contains(&Outcome::from(wrong).expect(1).stderr, &["401"]);
}
