//! A running server, and plain ways to talk to it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Lodger, Signal};

pub const CHAT: &str = "/v1/chat/completions";
pub const COMPLETIONS: &str = "/v1/completions";
pub const RESPONSES: &str = "/v1/responses";
pub const MESSAGES: &str = "/v1/messages";
pub const OPTIONS: &str = "serve model.gguf --port 0 --json --ram 8 --threads 1";
/// Only a server that hangs comes near this.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Server {
    pub lodger: Lodger,
    pub process: Child,
    /// What it printed when it was ready.
    pub announced: Value,
    pub address: String,
}

#[derive(Debug)]
pub struct Heard {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    pub body: String,
}

impl Server {
    pub fn start(options: &str) -> Self {
        Self::on(Lodger::new(), options)
    }

    /// The tiny Clover calls a tool only if the prompt lists none.
    pub fn hiding_tools(options: &str) -> Self {
        let lodger = Lodger::new();
        lodger.write(
            "quiet.jinja",
            format!("{{%- set tools = none -%}}{}", lodger_chat::ChatTemplate::BUILT_IN),
        );
        Self::on(lodger, &format!("--chat-template-file quiet.jinja {options}"))
    }

    pub fn on(lodger: Lodger, options: &str) -> Self {
        let mut command = lodger.command(&format!("{OPTIONS} {options}"));
        command.stderr(File::create(lodger.path("log")).unwrap());
        Self::of(lodger, command)
    }

    pub fn of(lodger: Lodger, mut command: Command) -> Self {
        command.stdout(Stdio::piped());
        let (mut process, mut line) = (command.spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let mut server = Self { lodger, process, announced: Value::Null, address: String::new() };
        server.announced =
            serde_json::from_str(&line).unwrap_or_else(|_| panic!("{}", server.log()));
        server.address = server.announced["url"].as_str().unwrap().replace("http://", "");
        server
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.lodger.path("log")).unwrap()
    }

    /// Sends a request, and leaves the answer unread. `headers` may replace the usual ones.
    pub fn open(&self, line: &str, headers: &[&str], body: impl AsRef<[u8]>) -> TcpStream {
        let usual = [
            format!("Host: {}", self.address),
            format!("Content-Length: {}", body.as_ref().len()),
            "Connection: close".into(),
        ];
        let is_replaced =
            |usual: &str| headers.iter().any(|it| it.split(':').next() == usual.split(':').next());
        let all = usual
            .iter()
            .map(String::as_str)
            .filter(|it| !is_replaced(it))
            .chain(headers.iter().copied());
        let head = format!("{line} HTTP/1.1\r\n{}\r\n\r\n", Vec::from_iter(all).join("\r\n"));
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(&[head.as_bytes(), body.as_ref()].concat()).unwrap();
        stream
    }

    pub fn begin(&self, path: &str, body: &Value) -> TcpStream {
        self.open(&format!("POST {path}"), &[], body.to_string())
    }

    pub fn post(&self, path: &str, body: &Value) -> Heard {
        Heard::from(self.begin(path, body))
    }

    pub fn get(&self, path: &str) -> Heard {
        Heard::from(self.open(&format!("GET {path}"), &[], ""))
    }

    /// The JSON of a request that must succeed.
    #[track_caller]
    pub fn ask(&self, path: &str, body: &Value) -> Value {
        let heard = self.post(path, body);
        assert_eq!(heard.status, 200, "{heard:?}");
        heard.json()
    }

    pub fn metric(&self, name: &str) -> f64 {
        let text = self.get("/metrics").body;
        text.lines()
            .find_map(|line| line.strip_prefix(&format!("lodger_{name} ")))
            .unwrap()
            .parse()
            .unwrap()
    }

    #[track_caller]
    pub fn wait_until(&self, holds: impl Fn(&Value) -> bool) -> Value {
        let started = Instant::now();
        loop {
            let status = self.get("/status").json();
            if holds(&status) {
                return status;
            }
            assert!(started.elapsed() < PATIENCE, "{status}");
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Asks it to stop as a service manager would, and gives the exit code.
    pub fn terminate(&mut self) -> Option<i32> {
        Signal::Terminate.send(&self.process);
        self.process.wait().unwrap().code()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl From<TcpStream> for Heard {
    fn from(stream: TcpStream) -> Self {
        let (mut reader, mut headers, mut body) =
            (BufReader::new(stream), String::new(), String::new());
        while !headers.ends_with("\r\n\r\n") {
            assert!(
                reader.read_line(&mut headers).unwrap() > 0,
                "the connection ended after {headers:?}"
            );
        }
        let headers = headers.to_lowercase();
        if !headers.contains("transfer-encoding: chunked") {
            reader.read_to_string(&mut body).unwrap();
        } else {
            let mut length = usize::MAX;
            while length > 0 {
                let mut line = String::new();
                reader.read_line(&mut line).unwrap();
                length = usize::from_str_radix(line.trim(), 16).expect("the stream broke off");
                reader.by_ref().take(length as u64 + 2).read_to_string(&mut body).unwrap();
                body.truncate(body.len() - 2);
            }
        }
        Self { status: headers[9..12].parse().unwrap(), headers, body }
    }
}

impl Heard {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// The data of each event. One that has a name must have that as its `type`.
    pub fn events(&self) -> Vec<Value> {
        assert!(self.headers.contains("text/event-stream"), "{self:?}");
        let parse = |event: &str| {
            let (name, data) = event.split_once("data: ").unwrap();
            let data = serde_json::from_str(data).unwrap_or_else(|_| json!(data));
            assert!(
                name.is_empty() || name == format!("event: {}\n", data["type"].as_str().unwrap())
            );
            data
        };
        self.body.split_terminator("\n\n").map(parse).collect()
    }

    /// Holds this to the shape of an error on `path`, and gives its message.
    #[track_caller]
    pub fn refusal(&self, path: &str, status: u16) -> String {
        let body = self.json();
        assert_eq!(
            (self.status, body["type"] == "error"),
            (status, path.starts_with(MESSAGES)),
            "{self:?}"
        );
        assert!(
            body["error"]["type"].as_str().unwrap().ends_with("error") || status == 413,
            "{self:?}"
        );
        body["error"]["message"].as_str().unwrap().to_owned()
    }
}

/// A request on any of the chat protocols, with `more` fields.
pub fn question(path: &str, text: &str, more: Value) -> Value {
    let mut body = match path {
        RESPONSES => json!({"input": text}),
        COMPLETIONS => json!({"prompt": text}),
        _ => json!({"messages": [{"role": "user", "content": text}], "max_tokens": 200}),
    };
    if path == MESSAGES {
        body["thinking"] = json!({"type": "adaptive"});
    }
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

/// The strings under `pointer` in each of `values`, one after another.
pub fn joined<'a>(values: impl IntoIterator<Item = &'a Value>, pointer: &str) -> String {
    values.into_iter().filter_map(|value| value.pointer(pointer)?.as_str()).collect()
}

/// The reasoning and the answer of a reply, whether it was streamed or not.
pub fn said(path: &str, heard: &Heard) -> [String; 2] {
    assert_eq!(heard.status, 200, "{heard:?}");
    let of_type = |all: &[Value], kind: &str, pointer| {
        joined(all.iter().filter(|it| it["type"] == kind), pointer)
    };
    let list = |value: &Value| value.as_array().unwrap().clone();
    match (path, heard.headers.contains("event-stream").then(|| heard.events())) {
        (CHAT, Some(all)) => ["reasoning_content", "content"]
            .map(|it| joined(&all, &format!("/choices/0/delta/{it}"))),
        (CHAT, None) => ["reasoning_content", "content"]
            .map(|it| joined([&heard.json()], &format!("/choices/0/message/{it}"))),
        (MESSAGES, Some(all)) => {
            ["/delta/thinking", "/delta/text"].map(|pointer| joined(&all, pointer))
        }
        (MESSAGES, None) => {
            ["/thinking", "/text"].map(|pointer| joined(&list(&heard.json()["content"]), pointer))
        }
        (RESPONSES, Some(all)) => ["reasoning", "output"]
            .map(|it| of_type(&all, &format!("response.{it}_text.delta"), "/delta")),
        (RESPONSES, None) => ["reasoning", "message"]
            .map(|it| of_type(&list(&heard.json()["output"]), it, "/content/0/text")),
        (_, all) => {
            [String::new(), joined(&all.unwrap_or_else(|| vec![heard.json()]), "/choices/0/text")]
        }
    }
}
