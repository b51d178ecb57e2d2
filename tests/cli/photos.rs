use std::io::{Cursor, Write};

use half::f16;
use rand::RngExt;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::support::*;

const PHOTOS: usize = 60;

/// One `.npy` entry, as NumPy lays it out.
fn array(
    name: &str,
    descr: &str,
    shape: &str,
    values: impl IntoIterator<Item = u8>,
) -> (String, Vec<u8>) {
    let order = if name.ends_with("fortran") { "True" } else { "False" };
    let header = format!(
        "{:<117}\n",
        format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}")
    );
    (
        format!("{name}.npy"),
        b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.bytes()).chain(values).collect(),
    )
}

fn npz(method: CompressionMethod, arrays: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in arrays {
        archive
            .start_file(
                name,
                SimpleFileOptions::DEFAULT.compression_method(method).large_file(true),
            )
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// The first feature says whether the photo is easy. All are exact in 16 bits.
fn features(photo: usize) -> [f32; 2] {
    [(photo % 2) as f32, photo as f32 / 64.0]
}

fn all() -> impl Iterator<Item = f32> {
    (0..PHOTOS).flat_map(features)
}

fn ids(name: &str) -> (String, Vec<u8>) {
    array(name, "<i8", "(60,)", (0..PHOTOS as i64).flat_map(i64::to_le_bytes))
}

fn matrix(name: &str, values: impl Iterator<Item = f32>) -> (String, Vec<u8>) {
    array(name, "<f4", "(60, 2)", values.flat_map(f32::to_le_bytes))
}

/// A table in which odd photos are answered correctly, with `arrays` as their features.
fn project(arrays: &[(String, Vec<u8>)]) -> Project {
    let (project, mut rng) = (Project::new(), rng(0));
    let row = |row: usize| {
        let photo = rng.random_range(0..PHOTOS);
        format!("{},c,{photo},{}\n", row / 10, photo % 2)
    };
    project.write("t.csv", "l,c,i,r\n".to_owned() + &(0..200).map(row).collect::<String>());
    project.write("f/chunk_0.npz", npz(CompressionMethod::Stored, arrays));
    let data = "format = 'table', path = 't.csv', image_features = 'f', columns = { learner = 'l', concept = 'c', item = 'i', correct = 'r' }";
    project.write(
        "e.toml",
        format!("set.data = {{ {data} }}\n{}set.model.context = 'image'", runs(&["logistic"])),
    );
    project
}

#[test]
fn every_layout_that_numpy_writes_gives_the_same_store() {
    let project = project(&[ids("asset_id"), matrix("features", all())]);
    let first = project.run("");
    assert_eq!(first.test("logistic", "auc"), 1.0);

    let text = |id: usize| {
        format!("{id:\0<2}").chars().flat_map(|c| (c as u32).to_le_bytes()).collect::<Vec<_>>()
    };
    let by_column = (0..2).flat_map(|column| (0..PHOTOS).map(move |photo| features(photo)[column]));
    let layouts = [
        vec![
            array("arr_0", "<f2", "(60, 2)", all().flat_map(|x| f16::from_f32(x).to_le_bytes())),
            ids("arr_1"),
        ],
        vec![array("names", "<U2", "(60,)", (0..PHOTOS).flat_map(text)), matrix("x", all())],
        vec![
            ids("keys"),
            array("x", ">f8", "(60, 2)", all().flat_map(|x| f64::from(x).to_be_bytes())),
        ],
        vec![ids("ids"), matrix("fortran", by_column), array("species", "<i8", "(60,)", [0; 480])],
        (0..PHOTOS)
            .map(|id| {
                array(
                    &id.to_string(),
                    "<f4",
                    "(2,)",
                    features(id).into_iter().flat_map(f32::to_le_bytes),
                )
            })
            .collect(),
    ];
    for (index, arrays) in layouts.iter().enumerate() {
        project.write("f/chunk_0.npz", npz(CompressionMethod::Deflated, arrays));
        assert_eq!(
            project.run("").json["steps"]["ran"],
            1,
            "layout {index}: only the import should be repeated"
        );
    }
    assert_eq!(
        project.run("--set data.image_precision=f32").predictions("logistic"),
        first.predictions("logistic")
    );
}

#[test]
fn a_backbone_is_chosen_among_the_arrays_of_a_file() {
    let project =
        project(&[ids("id"), matrix("resnet", all().map(|_| 0.0)), matrix("dinov2", all())]);
    project.cb("run e.toml").refused(&["several matrices", "data.backbone"]);
    project.cb("run e.toml --set data.backbone=dinov3").refused(&["did you mean `dinov2`"]);
    assert_eq!(project.run("--set data.backbone=dino").test("logistic", "auc"), 1.0);
    assert_eq!(project.run("--set data.backbone=resnet").test("logistic", "auc"), 0.5);
}

#[test]
fn photos_without_features_are_masked_and_counted() {
    let values =
        (0..PHOTOS).flat_map(|photo| if photo == 7 { [f32::NAN; 2] } else { features(photo) });
    let project = project(&[ids("id"), matrix("x", values)]);
    let rows = project.read("t.csv").matches(",c,7,").count();
    assert!(rows > 0);
    assert_contains(
        &project.run("").warnings(),
        &[&format!("{rows} rows have a photo without features")],
    );
}

#[test]
fn a_file_that_cannot_be_used_is_refused_with_the_cause() {
    let project = project(&[]);
    let shifted = array("id", "<i8", "(60,)", (100..160_i64).flat_map(i64::to_le_bytes));
    for (arrays, parts) in [
        (
            vec![array("id", "|O", "(60,)", *b"\x80\x04."), matrix("x", all())],
            &["chunk_0.npz", "pickled", "np.stack"][..],
        ),
        (
            vec![ids("id"), array("x", "<f4", "(60, 999999999999)", [0; 8])],
            &["shorter than its shape"],
        ),
        (
            vec![ids("id"), array("x", "<f4", "(60, 300000)", vec![0; 72_000_000])],
            &["expands more than 200 times"],
        ),
        (
            vec![ids("id"), matrix("x", all().map(|x| x * 1e6))],
            &["too large for 16 bits", "image_precision"],
        ),
        (vec![shifted, matrix("x", all())], &["no id in the photo features matches"]),
        (vec![matrix("x", all())], &["no array of 60 ids"]),
    ] {
        project.write("f/chunk_0.npz", npz(CompressionMethod::Deflated, &arrays));
        project.cb("run e.toml").refused(parts);
    }
}
