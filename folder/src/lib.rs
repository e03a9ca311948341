//! A folder of files, on this machine or on an SFTP server.
