//! What a release stored must open in every later one.
//!
//! `tests/stored/1.zip` holds a tiny model of each kind in format 1, trained on simulated data,
//! with its predictions for `answers.parquet`. Never write it again: a new format gets a new file.

use std::fs::File;

use crate::support::*;

#[test]
fn models_of_format_1_predict_what_they_did() {
    let project = Project::new();
    let mut archive =
        zip::ZipArchive::new(File::open(shipped("tests/stored/1.zip")).unwrap()).unwrap();
    archive.extract(project.path("")).unwrap();
    let kinds: Vec<_> = project
        .path("models")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    assert_eq!(kinds.len(), 23);
    let values = |file: &str| -> Vec<f32> {
        let rows = read_predictions(&project.path(file)).into_iter();
        rows.flat_map(|row| [vec![row.p_correct], row.p_options].concat()).collect()
    };
    for kind in kinds.iter().map(|kind| kind.display()) {
        let flags = "--input answers.parquet --image-features photos.npz --output p.parquet";
        project.cb(&format!("predict --model models/{kind} {flags}")).expect(0);
        let (now, then) = (values("p.parquet"), values(&format!("models/{kind}/expected.parquet")));
        assert_eq!(now.len(), then.len(), "{kind}");
        assert!(now.iter().zip(&then).all(|(now, then)| (now - then).abs() < 1e-4), "{kind}");
    }
}
