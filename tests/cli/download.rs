//! Downloads from the Hugging Face Hub and from eBird.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Arc, Mutex};

use ring::digest;
use serde_json::{Value, json};

use crate::mock::{Reply, Request, Server};
use crate::support::*;

/// The failures that the mock Hub injects.
#[derive(Default)]
pub struct Faults {
    /// The CDN closes the connection after this many bytes of each response.
    cut: Option<usize>,
    /// The CDN sends nothing from this offset on.
    stall: Option<usize>,
    ignores_ranges: bool,
    corrupts: bool,
    rate_limits: usize,
    /// How many requests get a 503.
    pub outages: usize,
    /// Every file is listed with this size.
    listed_size: Option<u64>,
}

/// A gated repository `lab/quiz` at the commit `abc`. It lists two files a page, and sends the
/// large ones from a CDN on another origin.
pub struct Hub {
    pub hub: Server,
    pub cdn: Server,
    pub faults: Arc<Mutex<Faults>>,
}

pub fn hex(algorithm: &'static digest::Algorithm, bytes: &[u8]) -> String {
    digest::digest(algorithm, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn is_lfs(path: &str) -> bool {
    !path.ends_with(".csv") && !path.ends_with(".json")
}

impl Hub {
    /// `repo_type` is `datasets` or `models`.
    pub fn start(repo_type: &'static str, files: BTreeMap<String, Vec<u8>>) -> Self {
        let (files, faults) = (Arc::new(files), Arc::<Mutex<Faults>>::default());
        let (served, shared_faults) = (files.clone(), faults.clone());
        let cdn = Server::start(move |request| {
            let faults = shared_faults.lock().unwrap();
            let range = request.headers.get("range").filter(|_| !faults.ignores_ranges);
            let offset = range.map_or(0, |range| {
                range.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap()
            });
            let mut body = served[&request.route[1..].replace("%20", " ")][offset..].to_vec();
            body[0] ^= u8::from(faults.corrupts);
            let cut = faults.stall.map(|stall| stall.saturating_sub(offset)).or(faults.cut);
            Reply { cut, ..Reply::new(if range.is_some() { 206 } else { 200 }, body) }
        });

        let (cdn_url, shared_faults) = (cdn.url.clone(), faults.clone());
        let hub = Server::start(move |Request { route, headers, .. }| {
            let mut faults = shared_faults.lock().unwrap();
            let has_access =
                headers.get("authorization").is_some_and(|token| token == "Bearer secret");
            let api = route.strip_prefix(&format!("/api/{repo_type}/lab/quiz/"));
            let resolve = format!("/{repo_type}/lab/quiz/resolve/abc/").replace("/models", "");
            if faults.rate_limits > 0 {
                faults.rate_limits -= 1;
                Reply::new(429, "").with("RateLimit", "\"api\";r=0;t=0")
            } else if faults.outages > 0 {
                faults.outages -= 1;
                Reply::new(503, "").with("RateLimit", "\"api\";r=99;t=250")
            } else if let Some("revision/main" | "revision/refs%2Fconvert%2Fparquet") = api {
                Reply::new(200, r#"{"sha": "abc"}"#)
            } else if let Some(page) =
                api.and_then(|api| api.strip_prefix("tree/abc?recursive=true"))
            {
                let page: usize = page.trim_start_matches("&page=").parse().unwrap_or(0);
                let entry = |(path, bytes): (&String, &Vec<u8>)| {
                    let blob = [format!("blob {}\0", bytes.len()).as_bytes(), bytes].concat();
                    let lfs = is_lfs(path).then(|| json!({ "oid": if has_access { hex(&digest::SHA256, bytes) } else { "*".repeat(64) } }));
                    let size = faults.listed_size.unwrap_or(bytes.len() as u64);
                    json!({ "type": "file", "path": path, "size": size, "oid": hex(&digest::SHA1_FOR_LEGACY_USE_ONLY, &blob), "lfs": lfs })
                };
                let folder = json!({ "type": "directory", "path": "v1", "oid": "0" });
                let listed: Value =
                    files.iter().skip(2 * page).take(2).map(entry).chain([folder]).collect();
                let next = format!(
                    "<http://{}/api/{repo_type}/lab/quiz/tree/abc?recursive=true&page={}>; rel=\"next\"",
                    headers["host"],
                    page + 1
                );
                let reply = Reply::new(200, listed.to_string());
                if 2 * page + 2 < files.len() { reply.with("Link", next) } else { reply }
            } else if api.is_some() {
                Reply::new(404, "").with("X-Error-Code", "RevisionNotFound")
            } else {
                match route.strip_prefix(&resolve) {
                    None => Reply::new(404, "").with("X-Error-Code", "RepoNotFound"),
                    Some(_) if !has_access => Reply::new(401, "").with("X-Error-Code", "GatedRepo"),
                    Some(path) if is_lfs(path) => {
                        Reply::new(302, "").with("Location", format!("{cdn_url}/{path}"))
                    }
                    Some(path) => Reply::new(200, files[path].clone()),
                }
            }
        });
        Self { hub, cdn, faults }
    }

    /// Runs `cb` against this Hub, with the token unless `variables` says otherwise.
    pub fn cb(&self, project: &Project, arguments: &str, variables: &[(&str, &str)]) -> Outcome {
        let mut command = project.command(arguments);
        command
            .env("HF_ENDPOINT", &self.hub.url)
            .env("HF_TOKEN", "secret")
            .env("HF_HOME", project.path("hf"));
        command
            .env_remove("HF_HUB_OFFLINE")
            .envs(variables.iter().copied())
            .output()
            .unwrap()
            .into()
    }
}

pub const ADDRESS: &str = "hf://datasets/lab/quiz";

/// A simulated quiz in `quiz/`, and a Hub that has it with its files under other paths.
pub fn project_and_hub() -> (Project, Hub) {
    let project = Project::new();
    project.cb("data simulate --out quiz --rows 600 --learners 20 --species 8").expect(0);
    let files = [
        ("v1/answers/train-00000-of-00001.parquet", "participant_data/train.parquet"),
        ("v1/answers/validation.parquet", "participant_data/val.parquet"),
        ("v1/answers/test/0.parquet", "participant_data/test.parquet"),
        ("v1/photo features/dinov2/chunk_0.npz", "image_features/chunk_0.npz"),
        ("v1/photo features/resnet50/chunk_0.npz", "README.txt"),
        ("taxonomy.csv", "taxonomy.csv"),
        ("README.md", "README.txt"),
    ];
    let read = |(remote, local): (&str, &str)| {
        (remote.to_owned(), fs::read(project.path("quiz").join(local)).unwrap())
    };
    let hub = Hub::start("datasets", files.map(read).into());
    let runs = runs(&["elo", "logistic"]) + "set.model.context = 'image'\n";
    project.write(
        "e.toml",
        format!("set.data = {{ format = 'cleverbirds', path = '{ADDRESS}' }}\n{runs}"),
    );
    (project, hub)
}

pub fn routes(server: &Server) -> Vec<String> {
    server.take().into_iter().map(|request| request.route).collect()
}

#[test]
fn only_what_the_runs_need_is_fetched_and_then_no_server_is_needed() {
    let (project, hub) = project_and_hub();
    assert_contains(
        &hub.cb(&project, "check e.toml", &[]).expect(0).stdout,
        &["to run, from its download step"],
    );
    assert!(hub.hub.take().is_empty());

    hub.faults.lock().unwrap().rate_limits = 2;
    hub.cb(&project, "run e.toml --only elo", &[]).expect(0);
    let sent = hub.cdn.take();
    assert!(
        sent.len() == 3 && sent.iter().all(|request| request.route.ends_with(".parquet")),
        "{sent:?}"
    );
    assert!(sent.iter().all(|request| !request.headers.contains_key("authorization")));

    hub.cb(&project, "data fetch e.toml", &[]).refused(&["several sets", "data.backbone"]);
    let listed =
        hub.cb(&project, "data fetch e.toml --set data.backbone=dino", &[]).expect(0).stdout;
    assert_eq!(routes(&hub.cdn), ["/v1/photo%20features/dinov2/chunk_0.npz"]);
    assert!(
        listed.lines().count() == 4 && listed.lines().all(|file| file.contains("/abc/")),
        "{listed}"
    );

    hub.hub.take();
    hub.cb(&project, "run e.toml --set data.backbone=dino", &[("HF_HUB_OFFLINE", "1")]).expect(0);
    assert!(hub.hub.take().is_empty());
    assert_eq!(project.run("--set data.path=quiz").json["steps"]["ran"], 0, "it is the same data");
    hub.cb(&project, "run e.toml --set data.backbone=resnet", &[("HF_HUB_OFFLINE", "1")])
        .refused(&["HF_HUB_OFFLINE"]);
}

#[test]
fn a_download_resumes_within_a_run_and_across_runs() {
    let (project, hub) = project_and_hub();
    let fetch = || hub.cb(&project, "data fetch e.toml --only elo", &[]);
    hub.faults.lock().unwrap().stall = Some(1500);
    assert_contains(&fetch().expect(1).stderr, &["run again to resume"]);

    hub.cdn.take();
    *hub.faults.lock().unwrap() = Faults { cut: Some(2000), ..Faults::default() };
    let files = fetch().expect(0).stdout;
    let ranges: Vec<_> =
        hub.cdn.take().iter().take(2).map(|request| request.headers["range"].clone()).collect();
    assert_eq!(ranges, ["bytes=1500-", "bytes=3500-"]);
    let train = files.lines().find(|file| file.contains("train-")).unwrap();
    assert!(
        fs::read(train).unwrap()
            == fs::read(project.path("quiz/participant_data/train.parquet")).unwrap()
    );
}

#[test]
fn a_server_that_ignores_ranges_restarts_the_file() {
    let (project, hub) = project_and_hub();
    hub.faults.lock().unwrap().stall = Some(3000);
    hub.cb(&project, "data fetch e.toml --only elo", &[]).expect(1);
    *hub.faults.lock().unwrap() = Faults { ignores_ranges: true, ..Faults::default() };
    hub.cb(&project, "run e.toml --only elo", &[]).expect(0);
}

#[test]
fn a_file_with_the_wrong_checksum_is_discarded() {
    let (project, hub) = project_and_hub();
    hub.faults.lock().unwrap().corrupts = true;
    assert_contains(
        &hub.cb(&project, "run e.toml --only elo", &[]).expect(1).stderr,
        &["checksum"],
    );
    assert_eq!(hub.cdn.take().len(), 1, "it is not tried again for each run");
    hub.faults.lock().unwrap().corrupts = false;
    hub.cb(&project, "run e.toml --only elo", &[]).expect(0);
}

#[test]
fn nothing_is_fetched_that_the_disk_cannot_hold() {
    let (project, hub) = project_and_hub();
    hub.faults.lock().unwrap().listed_size = Some(1 << 55);
    assert_contains(
        &hub.cb(&project, &format!("data fetch {ADDRESS}"), &[]).expect(1).stderr,
        &["GB free", "CB_CACHE_DIR"],
    );
    assert!(hub.cdn.take().is_empty());
}

#[test]
fn an_access_error_says_what_to_do() {
    let (project, hub) = project_and_hub();
    let fetch = |flags: &str, token| {
        hub.cb(&project, &format!("data fetch e.toml --only elo {flags}"), &[("HF_TOKEN", token)])
    };
    fetch("", "").refused(&["gated", "set HF_TOKEN"]);
    fetch("--set data.path=hf://datasets/lab/quizz", "secret").refused(&["lab/quizz", "404"]);
    fetch("--set data.path=hf://datasets/lab/quiz@v9", "secret").refused(&["no revision `v9`"]);
    fetch("--set data.path=hf://quiz", "secret").refused(&["OWNER/NAME"]);
    project.write("hf/token", "secret\n");
    fetch("", "").expect(0);
}

#[test]
fn a_table_can_be_one_file_of_a_repository() {
    let project = Project::with_quiz(&["elo"]);
    let hub = Hub::start(
        "datasets",
        [("raw/quiz.csv".to_owned(), project.read("quiz.csv").into())].into(),
    );
    project.run("");
    let outcome =
        hub.cb(&project, &format!("run e.toml --set data.path={ADDRESS}/raw/quiz.csv"), &[]);
    assert_contains(&outcome.expect(0).stderr, &["0 ran"]);
}

#[test]
fn the_taxonomy_comes_from_ebirds_api_and_names_the_confused_pairs() {
    let api = Server::start(|request| {
        match request.headers.get("x-ebirdapitoken").map(String::as_str) {
            Some("key") if request.route == "/v2/ref/taxonomy/versions" => Reply::new(
                200,
                r#"[{"authorityVer":2024.0,"latest":false},{"authorityVer":2025.0,"latest":true}]"#,
            ),
            Some("key") if request.route == "/v2/ref/taxonomy/ebird?fmt=csv&version=2025" => {
                let header = "SCIENTIFIC_NAME,COMMON_NAME,SPECIES_CODE,CATEGORY,TAXON_ORDER,ORDER,FAMILY_COM_NAME,FAMILY_SCI_NAME\n";
                let taxon =
                    |n| format!("Avis n{n},Test Bird {n},b{n},species,{n}.5,Aves,Birds,Avidae\n");
                Reply::new(200, header.to_owned() + &(0..5).map(taxon).collect::<String>())
            }
            Some("busy") => Reply::new(200, "<html>Down for maintenance</html>"),
            _ => Reply::new(403, ""),
        }
    });
    let project = Project::with_quiz(&["elo"]);
    let fetch = |key: &str| {
        Outcome::from(
            project
                .command("data fetch")
                .env("EBIRD_ENDPOINT", &api.url)
                .env("EBIRD_API_KEY", key)
                .output()
                .unwrap(),
        )
    };
    fetch("").refused(&["EBIRD_API_KEY"]);
    assert_contains(&fetch("key").expect(0).stdout, &["5 taxa, of version 2025"]);
    assert_eq!(project.read("mappings/ebird_taxonomy.csv.version"), "2025\n");
    assert_contains(&fetch("busy").expect(1).stderr, &["did not send a taxonomy"]);

    let described = project
        .cb("data describe e.toml --set data.taxonomy=mappings/ebird_taxonomy.csv")
        .expect(0)
        .stdout;
    assert_contains(
        &described,
        &["1 concept is not in the taxonomy, such as `b5`", "Test Bird 0 taken for Test Bird"],
    );
}

#[test]
#[ignore = "downloads from the Hugging Face Hub"]
fn a_real_repository_is_listed_fetched_and_verified() {
    let project = Project::new();
    let files = project.cb("data fetch hf://google/bert_uncased_L-2_H-128_A-2").expect(0).stdout;
    let sizes: Vec<u64> = files.lines().map(|file| fs::metadata(file).unwrap().len()).collect();
    assert!(sizes.len() == 2 && sizes[1] / 100_000 == 177, "{sizes:?}");

    // Half of the weights, as if the download had been cut there.
    let weights = files.lines().last().unwrap();
    let complete = fs::read(weights).unwrap();
    fs::remove_file(weights).unwrap();
    fs::write(format!("{weights}.part"), &complete[..complete.len() / 2]).unwrap();
    project.cb("data fetch hf://google/bert_uncased_L-2_H-128_A-2").expect(0);
    assert!(fs::read(weights).unwrap() == complete);
}
