// A web service that counts words, and keeps its total in a file.
'use strict';
const fs = require('node:fs');
const http = require('node:http');

function countWords(text) {
  return text.split(/\s+/).filter(Boolean).length;
}

function readTotal(file) {
  return fs.existsSync(file) ? Number(fs.readFileSync(file, 'utf8')) : 0;
}

function createServer(file) {
  return http.createServer(async (request, response) => {
    let text = '';
    for await (const chunk of request.setEncoding('utf8')) text += chunk;
    const words = countWords(text);
    fs.writeFileSync(file, `${readTotal(file) + words}\n`);
    response.setHeader('Connection', 'close');
    response.end(JSON.stringify({ words, total: readTotal(file) }));
  });
}

module.exports = { countWords, createServer, readTotal };
