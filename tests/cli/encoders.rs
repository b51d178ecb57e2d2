//! Image features from image files.

use std::fs;
use std::process::Command;

use image::{Rgb, RgbImage};
use rand::RngExt;
use serde_json::{Map, Value, json};

use crate::support::*;

const IMAGES: usize = 40;

/// A ResNet that is only its first convolution, and so gives an image's mean colour.
fn write_encoder(project: &Project, folder: &str, gain: f32) {
    let tensors = [
        ("convolution.weight", json!([3, 3, 1, 1]), vec![1., 0., 0., 0., 1., 0., 0., 0., 1.]),
        ("normalization.weight", json!([3]), vec![gain; 3]),
        ("normalization.bias", json!([3]), vec![2.0; 3]),
        ("normalization.running_mean", json!([3]), vec![0.0; 3]),
        ("normalization.running_var", json!([3]), vec![1.0; 3]),
    ];
    let (mut header, mut data) = (Map::new(), Vec::new());
    for (name, shape, values) in tensors {
        let offsets = [data.len(), data.len() + 4 * values.len()];
        let entry = json!({ "dtype": "F32", "shape": shape, "data_offsets": offsets });
        header.insert(format!("embedder.embedder.{name}"), entry);
        data.extend(values.into_iter().flat_map(f32::to_le_bytes));
    }
    let header = Value::from(header).to_string();
    let weights = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat();
    let config =
        json!({ "model_type": "resnet", "depths": [], "hidden_sizes": [3], "layer_type": "basic" });
    project.write(&format!("{folder}/model.safetensors"), weights);
    project.write(&format!("{folder}/config.json"), config.to_string());
    project.write(
        &format!("{folder}/preprocessor_config.json"),
        r#"{ "size": 16, "crop_pct": 0.875 }"#,
    );
}

/// Even images are bright and easy, and odd ones dark and hard.
fn write_image(project: &Project, folder: &str, index: usize) {
    let file = project.path(format!("{folder}/p{index}.{}", ["png", "JPG", "webp"][index % 3]));
    fs::create_dir_all(project.path(folder)).unwrap();
    let colour = Rgb([if index.is_multiple_of(2) { 230 } else { 30 }, 5 * index as u8, 0]);
    RgbImage::from_pixel(30, 20, colour).save(file).unwrap();
}

fn photo_quiz() -> Project {
    let (project, mut rng) = (Project::new(), rng(6));
    let mut text = String::from("learner,concept,item,correct\n");
    for (learner, image) in
        (0..40).flat_map(|learner| (0..IMAGES).map(move |image| (learner, image)))
    {
        let correct = rng.random_bool(if image % 2 == 0 { 0.9 } else { 0.2 });
        text += &format!("u{learner},<bird>,p{image},{}\n", u8::from(correct));
    }
    project.write("t.csv", text);
    (0..IMAGES).for_each(|index| write_image(&project, "photos", index));
    write_encoder(&project, "encoder", 1.0);
    project.write(
        "e.toml",
        "[set.data]\nformat = 'table'\npath = 't.csv'\nimages = 'photos'\nencoder = 'encoder'\n\
         columns = { learner = 'learner', concept = 'concept', item = 'item', correct = 'correct' }\n\
         [[run]]\nname = 'img'\nset.model = { kind = 'logistic', context = 'image' }",
    );
    project
}

#[test]
fn image_files_become_features_and_only_new_ones_are_encoded() {
    let project = photo_quiz();
    fs::remove_file(project.path("photos/p0.png")).unwrap();
    project.write("photos/p3.png", &fs::read(project.path("photos/p3.png")).unwrap()[..40]);
    // A JPEG whose header claims 65,000 by 65,000 pixels.
    let mut huge = fs::read(project.path("photos/p1.JPG")).unwrap();
    let frame = huge.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    huge[frame + 5..frame + 9].copy_from_slice(&[0xfd, 0xe8, 0xfd, 0xe8]);
    project.write("photos/p1.JPG", huge);
    project.write("photos/._p2.png", "a resource fork");

    let report = project.run("");
    assert!(report.val("img", "auc") > 0.8);
    assert_contains(
        &report.warnings(),
        &[
            "1 item has no image file: `p0`",
            "2 image files cannot be read",
            "p3.png",
            "p1.JPG (it is 65000 by 65000",
        ],
    );
    let page = project.read("out/index.html");
    assert_eq!(page.matches("src=\"data:image/jpeg;base64,").count(), 14);
    assert!(!page.contains("<bird>") && !page.contains("alt=\"p2\""));

    [0, 1, 3].into_iter().for_each(|index| write_image(&project, "photos", index));
    assert!(!project.run("").warnings().contains("image"));
    assert_contains(
        &project.logs(),
        &["encoded 37 new images of 39", "encoded 3 new images of 40"],
    );
}

#[test]
fn a_saved_model_encodes_new_images_with_its_own_encoder() {
    let project = photo_quiz();
    project.run("");
    [40, 41].into_iter().for_each(|index| write_image(&project, "new", index));
    project.write("next.csv", "learner,concept,item\nu0,<bird>,p40\nu0,<bird>,p41\n");
    let predict = |flags: &str| {
        project.cb(&format!(
            "predict --model out --input t.csv --candidates next.csv --output p.parquet {flags}"
        ))
    };
    predict("--images new").expect(0);
    let scored = read_predictions(&project.path("p.parquet"));
    assert!(scored[0].p_correct > 0.7 && scored[1].p_correct < 0.4, "{scored:?}");
    assert_contains(&predict("").expect(0).stderr, &["2 items have no image file: `p40`, `p41`"]);
    project.cb("trace --model out --input t.csv --learner u0 --output trace.csv").expect(0);

    write_encoder(&project, "other", 2.0);
    predict("--set data.encoder=other")
        .refused(&["differ from those that the model was trained with"]);
    fs::rename(project.path("encoder"), project.path("moved")).unwrap();
    predict("").refused(&["--set data.encoder=DIR"]);
    predict("--set data.encoder=moved").expect(0);
}

#[test]
fn mistakes_in_the_images_or_the_encoder_are_named() {
    let project = photo_quiz();
    let run = |flags: &str| project.cb(&format!("run e.toml {flags}"));
    run("--set data.images=t.csv").refused(&["expected a folder"]);
    run("--set data.images=encoder").refused(&["holds no JPEG, PNG or WebP"]);
    run("--set data.encoder=photos").refused(&["has no config.json"]);
    write_image(&project, "others", 50);
    run("--set data.images=others").refused(&["is named after an item", "p50.webp"]);
    fs::copy(project.path("photos/p0.png"), project.path("photos/p0.jpg")).unwrap();
    run("").refused(&["`p0` matches both p0.jpg and p0.png"]);
    project.edit("encoder/config.json", "resnet", "vit");
    fs::remove_file(project.path("photos/p0.jpg")).unwrap();
    run("").refused(&["must be a DINOv2 or a ResNet", "`vit`"]);
}

#[test]
#[ignore = "needs the Hub, PyTorch, transformers and ../shared/data"]
fn both_backbones_agree_with_transformers() {
    let mut python = Command::new("python3");
    python.args([&repo_path("benches/encoders.py"), &repo_path("../shared/data/embryos/images")]);
    python.args(["--check", "--cb", env!("CARGO_BIN_EXE_cb")]);
    assert_contains(
        &Outcome::from(python.output().unwrap()).expect(0).stdout,
        &["dinov2-small", "resnet-50"],
    );
}
