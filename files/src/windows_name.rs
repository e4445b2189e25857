//! The names that Windows does not take for a file's.

/// These stand for devices in every folder, with any extension.
const DEVICES: [&str; 6] = ["con", "prn", "aux", "nul", "conin$", "conout$"];
/// So do these, with a digit.
const PORTS: [&str; 2] = ["com", "lpt"];
const FORBIDDEN: [char; 7] = ['<', '>', ':', '"', '|', '?', '*'];

/// `name`, with whatever Windows would refuse or misread percent-encoded.
pub fn escaped(name: &str) -> String {
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_lowercase();
    let is_port =
        |port| stem.strip_prefix(port).is_some_and(|it| it.len() == 1 && it.parse::<u8>().is_ok());
    let is_device = DEVICES.contains(&stem.as_str()) || PORTS.into_iter().any(is_port);
    let spell = |(at, letter): (usize, char)| {
        let is_dropped = at + 1 == name.len() && matches!(letter, '.' | ' ');
        match FORBIDDEN.contains(&letter) || is_dropped || (at == 0 && is_device) {
            true => format!("%{:02X}", u32::from(letter)),
            false => letter.to_string(),
        }
    };
    name.char_indices().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::escaped;

    #[test]
    fn only_what_windows_refuses_is_changed() {
        for name in ["model.gguf", "console.gguf", "com10", "aux-Q4.gguf", "é #1%.gguf", ".a"] {
            assert_eq!(escaped(name), name);
        }
        let awkward = ["AUX.gguf", "nul", "com1.a.b", "why?.gguf", "v1.", "a "];
        let spelt = ["%41UX.gguf", "%6Eul", "%63om1.a.b", "why%3F.gguf", "v1%2E", "a%20"];
        assert_eq!(awkward.map(escaped), spelt);
    }
}
