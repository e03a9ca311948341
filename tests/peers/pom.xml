<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars for Peer.java. scripts/test-all copies them into .cache/peers/java. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>smsluice</groupId>
  <artifactId>peers</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.jsmpp</groupId>
      <artifactId>jsmpp</artifactId>
      <version>3.0.1</version>
    </dependency>
    <dependency>
      <groupId>com.cloudhopper</groupId>
      <artifactId>ch-commons-charset</artifactId>
      <version>3.0.2</version>
    </dependency>
    <dependency>
      <groupId>com.cloudhopper</groupId>
      <artifactId>ch-commons-gsm</artifactId>
      <version>3.0.0</version>
    </dependency>
  </dependencies>
</project>
