//! The manual's links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// As GitHub makes them of the headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|&it| it.is_alphanumeric() || "-_".contains(it)).collect()
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_to_its_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let tops = ["README.md", "CHANGELOG.md", "docs", "tests/fixtures/README.md"];
    let entries = tops.iter().flat_map(|top| WalkDir::new(root.join(top)));
    let pages = entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    let (mut count, mut broken) = (0, Vec::<(PathBuf, String)>::new());
    for page in pages {
        let text = prose(&page);
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !anchor.is_empty() && !anchors(&target).contains(&anchor.into())
            {
                broken.push((page.clone(), link.to_owned()));
            }
            count += 1;
        }
    }
    assert!(count > 100 && broken.is_empty(), "{broken:#?}");
}
