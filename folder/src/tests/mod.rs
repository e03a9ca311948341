mod local;
mod server;
